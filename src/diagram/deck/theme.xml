<a:theme xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" name="cudoc">
<a:themeElements>
<a:clrScheme name="cudoc">
<a:dk1><a:srgbClr val="1C2430"/></a:dk1><a:lt1><a:srgbClr val="FFFFFF"/></a:lt1>
<a:dk2><a:srgbClr val="5C6773"/></a:dk2><a:lt2><a:srgbClr val="F3F5F9"/></a:lt2>
<a:accent1><a:srgbClr val="0072B2"/></a:accent1><a:accent2><a:srgbClr val="D55E00"/></a:accent2>
<a:accent3><a:srgbClr val="009E73"/></a:accent3><a:accent4><a:srgbClr val="CC79A7"/></a:accent4>
<a:accent5><a:srgbClr val="E6A000"/></a:accent5><a:accent6><a:srgbClr val="56B4E9"/></a:accent6>
<a:hlink><a:srgbClr val="005F96"/></a:hlink><a:folHlink><a:srgbClr val="6A51A3"/></a:folHlink>
</a:clrScheme>
<a:fontScheme name="cudoc">
<a:majorFont><a:latin typeface="Arial"/><a:ea typeface=""/><a:cs typeface=""/></a:majorFont>
<a:minorFont><a:latin typeface="Arial"/><a:ea typeface=""/><a:cs typeface=""/></a:minorFont>
</a:fontScheme>
<a:fmtScheme name="cudoc">
<a:fillStyleLst><a:noFill/><a:noFill/><a:noFill/></a:fillStyleLst>
<a:lnStyleLst><a:ln><a:noFill/></a:ln><a:ln><a:noFill/></a:ln><a:ln><a:noFill/></a:ln></a:lnStyleLst>
<a:effectStyleLst>
<a:effectStyle><a:effectLst/></a:effectStyle><a:effectStyle><a:effectLst/></a:effectStyle><a:effectStyle><a:effectLst/></a:effectStyle>
</a:effectStyleLst>
<a:bgFillStyleLst><a:noFill/><a:noFill/><a:noFill/></a:bgFillStyleLst>
</a:fmtScheme>
</a:themeElements>
</a:theme>
