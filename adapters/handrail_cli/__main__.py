from handrail_cli.commands import main

if __name__ == '__main__':
    main(prog_name='handrail')
