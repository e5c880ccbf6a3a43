<annotation>
<filename>0000.jpg</filename>
<size><width>512</width><height>256</height></size>
</annotation>
