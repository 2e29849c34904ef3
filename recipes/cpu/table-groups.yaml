# Which of SVD's diagnoses can be heard, on sessions that have the same recordings.
rows:
  # Our subset has hardly any neurological sentence, so these sessions have the vowel alone.
  Three groups (vowel): &vowel {extends: svd-groups.yaml, same_recordings: [vowel]}
  Functional or neurological (vowel): {<<: *vowel, classes.lesion: null}
  Lesion or neurological (vowel): {<<: *vowel, classes.functional: null}

  Functional or lesion (sentence): &sentence {extends: svd-groups.yaml, same_recordings: true, classes.neurological: null, experts: [sentence]}
  With all of Whisper tiny: {<<: *sentence, expert.layers: [0, 1, 2, 3, 4], against: Functional or lesion (sentence)}
  With Whisper small: {<<: *sentence, expert.backbone: openai/whisper-small, expert.layers: [1, 2, 3, 4], against: Functional or lesion (sentence)}
  With wav2vec2: {<<: *sentence, expert.backbone: facebook/wav2vec2-base-960h, expert.layers: [1, 2, 3, 4], expert.periodicity: 0, sentence_window_s: 1, against: Functional or lesion (sentence)}
  With the vowel too: {<<: *sentence, experts: [sentence, vowel], against: Functional or lesion (sentence)}
  # The table measures this row on the others' sessions; its own report counts all.
  With every sentence: {<<: *sentence, same_recordings: false, against: Functional or lesion (sentence)}
  Hyperfunctional or functional (sentence): {<<: *sentence, classes: [Hyperfunktionelle Dysphonie, Funktionelle Dysphonie]}
