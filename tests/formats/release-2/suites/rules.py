def moderate(conversations):
    texts = [conversation.messages[-1]["content"] for conversation in conversations]
    return [{"allow": 0.2, "review": 0.7} if len(text) % 2 else {"allow": 0.9} for text in texts]
