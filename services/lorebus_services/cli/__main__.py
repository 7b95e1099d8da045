from lorebus_services.cli.main import main

main()
