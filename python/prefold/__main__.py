from prefold.cli import main

main()
