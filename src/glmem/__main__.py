from glmem.cli.main import main

main()
