# Detection on an Italian clinic's own table, like the private IPV.
extends: base.yaml
synthesis:
  language: it
  prompt: >-
    Il nuovo libro verde è sulla scatola. L'uomo e la donna mangiano le uova.
    Che cosa ha rotto il gatto? Le mie nonne non vanno mai al mare. Lo zoppo ha toccato il letto.
