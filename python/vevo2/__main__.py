from vevo2.cli.app import main

main()
