# Detection on AVFAD.
extends: base.yaml
synthesis:
  language: pt
  prompt: >-
    A Marta e o avô vivem naquele casarão rosa velho. Sofia saiu cedo da sala.
    A asa do avião andava avariada. Agora é hora de acabar. A minha mãe mandou-me embora.
    O Tiago comeu quatro peras.
