from fp8matrix.cli.main import main

main()
