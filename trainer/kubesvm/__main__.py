from kubesvm.cli import main

main()
