from neurograph.cli import app

app(prog_name="neurograph")
