# The News task: English labels, eight African languages. docs/benchmarks.md gives the layout of data.root.
defaults:
  - files

root: corpora
train: ${data.root}/masakhanews/eng/test.tsv
language: en
parallel:
  - ${data.root}/mafand
  - ${data.root}/ntrex
languages: [amh, hau, ibo, lug, sna, swa, xho, yor]
test:
  amh: ${data.root}/masakhanews/amh/test.tsv
  hau: ${data.root}/masakhanews/hau/test.tsv
  ibo: ${data.root}/masakhanews/ibo/test.tsv
  lug: ${data.root}/masakhanews/lug/test.tsv
  sna: ${data.root}/masakhanews/sna/test.tsv
  swa: ${data.root}/masakhanews/swa/test.tsv
  xho: ${data.root}/masakhanews/xho/test.tsv
  yor: ${data.root}/masakhanews/yor/test.tsv
text: [headline, text]
label: category
ignore_labels: [religion]  # English has none
