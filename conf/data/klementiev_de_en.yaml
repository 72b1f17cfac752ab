# Ferreira's German to English task: Klementiev's split of Reuters, a folder for each class, with Europarl.
defaults:
  - europarl

train: ${data.root}/klementiev/train/DE1000
language: de
test:
  en: ${data.root}/klementiev/test/en
