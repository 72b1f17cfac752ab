# Each path is a file, a folder, a glob or a list of those.
# train, unlabelled, out_of_scope, dev and test may also map languages to paths: {de: german.csv, fr: french.csv}.
_target_: clx.data.settings.DataSettings
train: null  # labelled documents
parallel: null  # translation pairs
unlabelled: null  # documents to adapt to; any labels in them are not read
out_of_scope: null  # examples of texts that belong to no class, beside those that clx ships
dev: null  # labelled documents that settings are chosen on
test: null  # labelled documents to report on
root: null  # the folder that a corpus's config builds its paths from
reader: null  # a corpus's own, whose splits train, dev and test may then name
sample: false  # use the bundled sample if no path is given

language: null  # of train, where it has no language column; null finds it from the pairs
languages: null  # the target languages wanted; null is all that have enough pairs
most_pairs: null  # use only the first so many distinct pairs between two languages

# null is the column `text`, and `label` or `labels`. Evaluation first tries the columns that the model was trained on.
text: null  # a column, or a list of columns to join
label: null
labels: null  # in place of label, a column of several labels: a list, or a;b, a|b or a,b
language_column: null  # null is `language`, if there is such a column
ignore_labels: []  # rows with these labels are left out; multi-label rows only lose the label
blank_labels: null  # a multi-label row with a blank cell: skip it, or learn it as no_class; null asks if there are many
encoding: utf-8  # of files without a byte-order mark
check_pairs: true  # refuse pairs that look misaligned or swapped
clean: true  # split texts into weighted segments; false reads them as they are, also in prediction
