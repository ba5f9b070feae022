from nextpick.cli import main

main()
