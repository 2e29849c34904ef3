from voice_disorder.cli.main import main

raise SystemExit(main())
