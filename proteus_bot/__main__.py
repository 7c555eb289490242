from proteus_bot.cli import main

main(prog_name="proteus-bot")
