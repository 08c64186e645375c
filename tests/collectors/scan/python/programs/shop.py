"""A module of the user's, for holders.py."""


class Server:
    registry = []

    def __init__(self):
        self.history = []


server = Server()
