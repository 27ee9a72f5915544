from rollbook.play.compiled.cloning import Cloner


def test_a_clone_is_reused_until_something_that_it_sees_changes():
    bonus = 1

    def helper():
        return bonus

    def play():
        return helper()

    first = Cloner().compiled(play)
    assert Cloner().compiled(play) is first
    assert Cloner(boundscheck=True).compiled(play) is not first
    bonus = 2
    assert Cloner().compiled(play) is not first
