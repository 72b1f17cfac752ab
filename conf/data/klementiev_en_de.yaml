# Ferreira's English to German task: Klementiev's split of Reuters, a folder for each class, with Europarl.
defaults:
  - europarl

train: ${data.root}/klementiev/train/EN1000
language: en
test:
  de: ${data.root}/klementiev/test/de
