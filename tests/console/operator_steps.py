"""What a person does in the console.

Names are matched whole. A locator that finds several elements fails at once, without waiting, so
look inside the region or dialog wherever a name could come up twice.
"""

from collector_process import OPERATOR_TOKEN


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def dialog(page, name):
    return page.get_by_role("dialog", name=name, exact=True)


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def go(page, title):
    page.get_by_role("navigation").get_by_role("link", name=title).click()


def sign_in(page, token=OPERATOR_TOKEN):
    form = dialog(page, "Act as the operator")
    form.get_by_label("Operator token").fill(token)
    form.get_by_label("Your name").fill("on-call")
    press(form, "Continue")
