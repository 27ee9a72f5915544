"""The SQLite file: models, migrations, the chunk format and the store. It knows no experiment."""
