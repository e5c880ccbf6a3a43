<annotation>
<filename>0003.jpg</filename>
<size><width>256</width><height>512</height></size>
<object><name>dog</name><difficult>0</difficult><bndbox><xmax>212</xmax><xmin>75</xmin><ymax>48</ymax><ymin>31</ymin></bndbox></object>
<object><name>person</name><difficult>0</difficult><bndbox><xmax>222</xmax><xmin>116</xmin><ymax>228</ymax><ymin>152</ymin></bndbox></object>
<object><name>dog</name><difficult>0</difficult><bndbox><xmax>175</xmax><xmin>96</xmin><ymax>141</ymax><ymin>53</ymin></bndbox></object>
<object><name>dog</name><difficult>0</difficult><bndbox><xmax>120</xmax><xmin>47</xmin><ymax>442</ymax><ymin>347</ymin></bndbox></object>
</annotation>
