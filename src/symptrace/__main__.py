from symptrace.cli import main

main()
