from asz_agent.cli import main

main(prog_name="asz-agent")
