# The Sentences task: English labels from SIB-200, four other languages. docs/corpora.md gives the layout of data.root.
defaults:
  - files

root: corpora
train: ${data.root}/sib-200/eng_Latn/train.tsv
language: en
parallel:
  - ${data.root}/en-de
  - ${data.root}/ntrex/*-src.eng.txt
  - ${data.root}/ntrex/*-ref.hin.txt
  - ${data.root}/ntrex/*-ref.tha.txt
  - ${data.root}/ntrex/*-ref.zho-CN.txt
test:
  de: ["${data.root}/sib-200/deu_Latn/dev.tsv", "${data.root}/sib-200/deu_Latn/test.tsv"]
  hi: ["${data.root}/sib-200/hin_Deva/dev.tsv", "${data.root}/sib-200/hin_Deva/test.tsv"]
  th: ["${data.root}/sib-200/tha_Thai/dev.tsv", "${data.root}/sib-200/tha_Thai/test.tsv"]
  zh: ["${data.root}/sib-200/zho_Hans/dev.tsv", "${data.root}/sib-200/zho_Hans/test.tsv"]
label: category
