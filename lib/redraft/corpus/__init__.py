"""From a file of documents to sentences, a vocabulary and word vectors."""
