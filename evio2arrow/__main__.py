from evio2arrow.cli import main

main()
