# How each file of the corpus was read. To change that, edit a copy, and give it to cmpt prepare or cmpt train
# as the corpus. Nothing is guessed about the files that it lists. An entry needs the first three of these keys:
#
#   path              a file, or a list of one for each language; a relative path starts at the manifest's folder
#   split             train, valid or test
#   languages         one code, or the two of a pair
#   format            the usual ending of its format, such as txt, csv, xlsx, jsonl, po or tmx
#   encoding          such as utf-8 or gb18030, or a list of one for each file
#   synthetic         true if a model wrote it, so that it is never scored on
#   sheet             the title of a workbook's sheet
#   separator         between cells: "\t", ",", ";", "|" or "|||"
#   quotes            syntax if quotation marks enclose cells, or text if they belong to the sentences
#   header_rows       the number of lines above the first pair
#   width             the most cells that a row may have
#   columns           where each language is: a heading or a number from 1; source or target in a catalogue; a code in TMX
#   language_columns  the two columns in which each row names its own languages

files:
- path: [toy/test.bo-zh.bo, toy/test.bo-zh.zh]
  split: test
  languages: [bo, zh]
  format: txt
  encoding: utf-8

- path: [toy/train.bo-zh.bo, toy/train.bo-zh.zh]
  split: train
  languages: [bo, zh]
  format: txt
  encoding: utf-8

- path: toy/train.bo.conllu
  split: train
  languages: [bo]
  format: conllu
  encoding: utf-8

- path: toy/train.zh
  split: train
  languages: [zh]
  format: txt
  encoding: utf-8

- path: [toy/valid.bo-zh.bo, toy/valid.bo-zh.zh]
  split: valid
  languages: [bo, zh]
  format: txt
  encoding: utf-8

- path: toy/valid.bo.conllu
  split: valid
  languages: [bo]
  format: conllu
  encoding: utf-8
