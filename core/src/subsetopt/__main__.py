from subsetopt.cli.main import main

main()
