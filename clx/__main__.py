from clx.cli.main import main

main()
