from backscroll.cli.app import main

main()
