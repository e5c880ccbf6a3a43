<annotation>
<filename>0007.jpg</filename>
<size><width>512</width><height>512</height></size>
<object><name>dog</name><difficult>0</difficult><bndbox><xmax>391</xmax><xmin>316</xmin><ymax>349</ymax><ymin>269</ymin></bndbox></object>
<object><name>car</name><difficult>0</difficult><bndbox><xmax>48</xmax><xmin>25</xmin><ymax>78</ymax><ymin>35</ymin></bndbox></object>
</annotation>
