"""The sentences that speakers are asked to read."""

# SVD's phrase, and the first three sentences of the CAPE-V protocol and of its adaptations.
SENTENCE_PROMPTS = {
    "de": "Guten Morgen, wie geht es Ihnen?",
    "en": "The blue spot is on the key again. How hard did he hit him? We were away a year ago.",
    "it": "Il nuovo libro verde è sulla scatola. L'uomo e la donna mangiano le uova. "
    "Che cosa ha rotto il gatto?",
    "pt": "A Marta e o avô vivem naquele casarão rosa velho. Sofia saiu cedo da sala. "
    "A asa do avião andava avariada.",
}
