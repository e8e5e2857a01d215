from redraft.kit.cli import main

main()
