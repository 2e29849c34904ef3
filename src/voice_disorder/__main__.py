from voice_disorder.cli.parser import main

raise SystemExit(main())
