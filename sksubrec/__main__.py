"""``python -m sksubrec`` runs the command line."""

from sksubrec.cli import main

if __name__ == "__main__":
    main()
