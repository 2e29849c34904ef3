# Ablation. Each row adds to the one above; ALL is one model for both recording types.
corpus: svd
rows:
  HuBERT base: {<<: &hubert {extends: "{corpus}.yaml", expert.backbone: facebook/hubert-base-ls960}, experts: [sentence], augmentation: null, synthesis: null}
  HuBERT + data++: {<<: *hubert, experts: [sentence], synthesis: null, against: HuBERT base}
  HuBERT + TTS: {<<: *hubert, experts: [sentence], against: HuBERT + data++}
  HuBERT + MoE: {<<: *hubert, against: HuBERT + TTS}
  HuBERT + MoE*: {<<: *hubert, vowel.backbone: ALM/hubert-base-audioset, against: HuBERT + MoE}
  HuBERT + hoarse voices: {<<: *hubert, hoarse_pairs: {synthesizer: hoarse, share: 0.25}, against: HuBERT + MoE}
  HuBERT ALL: {<<: *hubert, experts: [all], against: HuBERT + MoE}

  wav2vec2 base: {<<: &wav2vec2 {extends: "{corpus}.yaml", expert.backbone: facebook/wav2vec2-base}, experts: [sentence], augmentation: null, synthesis: null}
  wav2vec2 + data++: {<<: *wav2vec2, experts: [sentence], synthesis: null, against: wav2vec2 base}
  wav2vec2 + TTS: {<<: *wav2vec2, experts: [sentence], against: wav2vec2 + data++}
  wav2vec2 + MoE: {<<: *wav2vec2, against: wav2vec2 + TTS}
  wav2vec2 + MoE*: {<<: *wav2vec2, vowel.backbone: ALM/wav2vec2-base-audioset, against: wav2vec2 + MoE}
  wav2vec2 ALL: {<<: *wav2vec2, experts: [all], against: wav2vec2 + MoE}

  WavLM base: {<<: &wavlm {extends: "{corpus}.yaml", expert.backbone: microsoft/wavlm-base-plus}, experts: [sentence], augmentation: null, synthesis: null}
  WavLM + data++: {<<: *wavlm, experts: [sentence], synthesis: null, against: WavLM base}
  WavLM + TTS: {<<: *wavlm, experts: [sentence], against: WavLM + data++}
  WavLM + MoE: {<<: *wavlm, against: WavLM + TTS}
  WavLM ALL: {<<: *wavlm, experts: [all], against: WavLM + MoE}
