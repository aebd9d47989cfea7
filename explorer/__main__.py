from explorer.hosts.cli import main

main()
