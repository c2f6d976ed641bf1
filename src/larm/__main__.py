from larm.cli import main

main()
