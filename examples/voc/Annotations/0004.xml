<annotation>
<filename>0004.jpg</filename>
<size><width>256</width><height>512</height></size>
</annotation>
