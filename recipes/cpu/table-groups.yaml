# Which of SVD's diagnoses can be heard. Each row's sessions all have its one expert's recording.
rows:
  Three groups (vowel): {extends: svd-groups.yaml}
  Functional or neurological (vowel): {extends: svd-groups.yaml, classes.lesion: null}
  Lesion or neurological (vowel): {extends: svd-groups.yaml, classes.functional: null}
  Functional or lesion (sentence): &sentence {extends: svd-groups.yaml, classes.neurological: null, experts: [sentence]}
  With all of Whisper tiny: {<<: *sentence, expert.layers: [0, 1, 2, 3, 4], against: Functional or lesion (sentence)}
  With Whisper small: {<<: *sentence, expert.backbone: openai/whisper-small, expert.layers: [1, 2, 3, 4], against: Functional or lesion (sentence)}
  With wav2vec2: {<<: *sentence, expert.backbone: facebook/wav2vec2-base-960h, expert.layers: [1, 2, 3, 4], expert.periodicity: 0, sentence_window_s: 1, against: Functional or lesion (sentence)}
  With the vowel too: {<<: *sentence, experts: [sentence, vowel], same_recordings: true, against: Functional or lesion (sentence)}
  Hyperfunctional or functional (sentence): {<<: *sentence, classes: [Hyperfunktionelle Dysphonie, Funktionelle Dysphonie]}
