"""Whom to thank for the public corpora. The licences are as third parties report them."""

CREDITS: dict[str, dict[str, str]] = {
    "svd": {
        "title": "Saarbrücken Voice Database (SVD)",
        "makers": "M. Pützer and W. J. Barry, Saarland University",
        "licence": "CC BY 4.0",
        "url": "https://zenodo.org/records/16874898",
    },
    "pvqd": {
        "title": "Perceptual Voice Qualities Database (PVQD)",
        "makers": "P. R. Walden, with The Voice Foundation; cut at the times listed by T. Ikuma",
        "licence": "CC BY 4.0",
        "url": "https://data.mendeley.com/datasets/9dz247gnyb/4",
    },
    "voiced": {
        "title": "VOICED",
        "makers": "U. Cesari et al., on PhysioNet",
        "licence": "ODC-By 1.0",
        "url": "https://physionet.org/content/voiced/1.0.0",
    },
    "avfad": {
        "title": "Advanced Voice Function Assessment Databases (AVFAD)",
        "makers": "L. M. Jesus, I. Belo, J. Machado and A. Hall",
        "licence": "on request from its makers",
        "url": "https://acsa.web.ua.pt/AVFAD.html",
    },
}
