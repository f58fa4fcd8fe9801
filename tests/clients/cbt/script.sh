# Each option that cbt documents for tables, families and rows. output.txt is what cbt prints.
set -e
cbt createtable t 'families=a:maxage=36500d||maxversions=3,long-family-name:never,sums:never:intsum' splits=k2,k5
cbt createfamily t b
cbt setgcpolicy t b maxage=90m and maxversions=2 force
cbt ls
cbt ls t
cbt set t k1 a:x=new@1700000000000000 a:x=old@1600000000000123 'a:y=C:\x41 "q"@1700000000000000'
cbt set t k2 app-profile=default b:n=$'\x01\x02\xff\x03@12345' long-family-name:=$'Zo\xc3\xab\t\xc2\xa0@0'
cbt set t -k b:mail=me@example.com@5000 b:f=$'\x3f\x8c\xcc\xcd@5000'
cbt addtocell t k1 sums:n=2@12345 sums:n=3@12345
cbt count t
cbt count t prefix=k
cbt read t
cbt read t prefix=k columns=a:x,b:n cells-per-column=1
cbt read t start=k1 end=k3 reversed=true count=1
cbt read t 'regex=.*1' keys-only=true
cbt lookup t k1 columns=a:y app-profile=default
cbt lookup t missing
printf 'default_encoding: Hex\nfamilies:\n  b:\n    default_encoding: BigEndian\n    default_type: uint16\n    columns:\n      f: {type: float32}\n  sums: {default_encoding: B, default_type: int64}\n' >format.yaml
cbt read t format-file=format.yaml columns=b:n,b:f,sums:n,a:x
printf ',b,\n,p,2020\ni,1@7000,\nj,2@8000,3@9000\n' >both.txt
cbt import t both.txt timestamp=value-encoded batch-size=1 workers=2
printf ',q\nj,4@10000\n' >one.csv
cbt import t one.csv column-family=b timestamp=value-encoded
cbt deletecolumn t j b p
cbt deleterow t k1
cbt deletefamily t long-family-name
cbt read t
cbt deleteallrows t
cbt count t
cbt deletetable t
cbt ls
