from rtfilter.cli.main import main

main()
