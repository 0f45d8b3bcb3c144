# Turns Asterisk's `name: text` prompt list into train.csv and test.csv.
# Variables: sounds (the folder of recordings, relative to `out`) and out (where to write).

BEGIN {
  split("zero one two three four five six seven eight nine", digit_names, " ")
  longest_test = 200  # characters; one long menu would outweigh all the other test sentences
}

/^;/ || !/:/ { next }

{
  name = substr($0, 1, index($0, ":") - 1)
  text = tolower(substr($0, index($0, ":") + 1))
  gsub(/\[[^]]*\]|<[^>]*>|\([^)]*\)/, " ", text)  # notes on tones and silences
  if (text ~ /[0-9][0-9a-z]|[a-z][0-9]/) next      # there is no telling how these were read out
  for (digit = 0; digit < 10; digit++) gsub(digit, " " digit_names[digit + 1] " ", text)
  gsub(/\*/, " star ", text)
  gsub(/#/, " pound ", text)
  gsub(/[^a-z']+/, " ", text)
  gsub(/^ | $/, "", text)

  audio = sounds "/" name ".wav"
  recorded = (getline ignored < (out "/" audio)) > 0
  close(out "/" audio)
  if (text == "" || !recorded) next
  count++
  audios[count] = audio
  texts[count] = text
}

# A sentence of four words or more that is not even part of another prompt.
function is_unique_sentence(i, other, words) {
  if (split(texts[i], words, " ") < 4 || length(texts[i]) > longest_test) return 0
  for (other = 1; other <= count; other++) {
    if (other != i && index(texts[other], texts[i])) return 0
  }
  return 1
}

END {
  print "audio,text" > (out "/train.csv")
  print "audio,text" > (out "/test.csv")
  for (i = 1; i <= count; i++) {
    held_out = is_unique_sentence(i) && ++sentences % 8 == 0
    print audios[i] "," texts[i] > (out (held_out ? "/test.csv" : "/train.csv"))
  }
}
