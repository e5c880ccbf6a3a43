<annotation>
<filename>0006.jpg</filename>
<size><width>512</width><height>256</height></size>
<object><name>bicycle</name><difficult>0</difficult><bndbox><xmax>270</xmax><xmin>246</xmin><ymax>205</ymax><ymin>190</ymin></bndbox></object>
<object><name>person</name><difficult>0</difficult><bndbox><xmax>228</xmax><xmin>129</xmin><ymax>182</ymax><ymin>138</ymin></bndbox></object>
<object><name>person</name><difficult>0</difficult><bndbox><xmax>460</xmax><xmin>405</xmin><ymax>143</ymax><ymin>70</ymin></bndbox></object>
</annotation>
