"""Remembers which articles a user was shown, in a cuckoo filter that expires after 30 days."""

from dataclasses import dataclass
from datetime import timedelta

import redis
from common import option_parser, positive, scratch_keys


@dataclass
class History:
    """What one user has been shown."""

    client: redis.Redis
    key: str

    def record(self, article: str) -> None:
        """Stores one more copy. CF.ADDNX would skip an article that only looks like another,
        and deleting either would then forget both."""
        with self.client.pipeline() as transaction:
            transaction.cf().add(self.key, article)
            transaction.expire(self.key, timedelta(days=30))
            transaction.execute()

    def was_shown(self, article: str) -> bool:
        return bool(self.client.cf().exists(self.key, article))

    def forget(self, article: str) -> None:
        """Removes one copy. Only for an article that was recorded: another might be lost."""
        self.client.cf().delete(self.key, article)


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--articles", type=positive, default=500, help="to show to one user")
    options = parser.parse_args()

    with scratch_keys(options) as (client, prefix):
        ada, ben = (History(client, f"{prefix}:shown:{user}") for user in ["ada", "ben"])

        def report(event: str) -> None:
            copies = client.cf().count(ada.key, "story")
            answers = f"{ada.was_shown('story')!s:<14}{copies:<8}{ben.was_shown('story')}"
            print(f"{event:<22}{answers}")

        print("after                 shown to Ada  copies  shown to Ben")
        report("nothing")
        for event, step in [
            ("showing it to Ada", ada.record),
            ("deleting it", ada.forget),
            ("showing it again", ada.record),
            ("showing it once more", ada.record),
            ("deleting it once", ada.forget),
            ("deleting it twice", ada.forget),
        ]:
            step("story")
            report(event)

        shown = [f"article-{number}" for number in range(options.articles)]
        fresh = [f"fresh-{number}" for number in range(10_000)]
        for article in shown:
            ben.record(article)
        remembered, withheld = (sum(client.cf().mexists(ben.key, *some)) for some in (shown, fresh))
        print(f"\nBen's filter remembers {remembered} of {len(shown)} articles", end=" ")
        print(f"in {client.memory_usage(ben.key)} bytes.")
        print(f"It takes {withheld / len(fresh):.2%} of new articles for shown ones.")
        print(f"It expires {client.ttl(ben.key) / 86_400:.0f} days after the last was shown.")


if __name__ == "__main__":
    main()
