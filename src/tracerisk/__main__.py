from tracerisk.cli import main

main()
