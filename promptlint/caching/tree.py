"""A radix tree of every token sequence that was sent."""

from collections.abc import Hashable, Iterable

from promptlint.caching.prefix import common_prefix_len


class Node:
    __slots__ = ("children", "edge", "end", "expires", "sender")

    def __init__(self, edge: str, end: int, sender: object = None) -> None:
        self.edge = edge  # the tokens between the parent and here
        self.end = end  # how many tokens lead here from the root
        self.sender = sender  # the latest request that came this way
        self.children: dict[str, Node] = {}
        self.expires: dict[Hashable, float] = {}  # for each set of keys, when the entry that ends here is dropped

    def insert(
        self, tokens: str, stops: Iterable[int], sender: object, spans: bool
    ) -> tuple[list["Node"], int, object]:
        """Add a sequence, with a node at each stop.

        Returns the nodes along it, how many of its tokens were there before, and who sent those last.
        With `spans`, an entry also stands for every shorter prefix.
        """
        path, node, shared, nearest = [], self, None, self.sender
        self.sender = sender
        for stop in sorted({*stops, len(tokens)}):
            while node.end < stop:
                child = node.children.get(tokens[node.end])
                if child is None:
                    shared = node.end if shared is None else shared
                    child = node.children[tokens[node.end]] = Node(tokens[node.end : stop], stop)
                else:
                    if child.end > stop or not tokens.startswith(child.edge, node.end):
                        child = node._split(child, common_prefix_len(child.edge, tokens[node.end : stop]), spans)
                    nearest = child.sender
                child.sender = sender
                path.append(node := child)
        return path, len(tokens) if shared is None else shared, nearest

    def _split(self, child: "Node", length: int, spans: bool) -> "Node":
        upper = self.children[child.edge[0]] = Node(child.edge[:length], self.end + length, child.sender)
        if spans:
            upper.expires = child.expires.copy()
        child.edge = child.edge[length:]
        upper.children[child.edge[0]] = child
        return upper
