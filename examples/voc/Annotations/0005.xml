<annotation>
<filename>0005.jpg</filename>
<size><width>512</width><height>256</height></size>
<object><name>dog</name><difficult>0</difficult><bndbox><xmax>232</xmax><xmin>174</xmin><ymax>247</ymax><ymin>164</ymin></bndbox></object>
<object><name>dog</name><difficult>0</difficult><bndbox><xmax>454</xmax><xmin>324</xmin><ymax>206</ymax><ymin>106</ymin></bndbox></object>
<object><name>bicycle</name><difficult>0</difficult><bndbox><xmax>139</xmax><xmin>16</xmin><ymax>184</ymax><ymin>116</ymin></bndbox></object>
</annotation>
