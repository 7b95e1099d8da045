from lorebus_services.entry import main

main()
