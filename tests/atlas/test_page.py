import base64
import gzip
import json
import re

from movierec.atlas.page import render_atlas
from tests.atlas.conftest import TITLES


def test_page_holds_no_user_id_and_no_movie_of_under_five_users(small_partners):
    html = render_atlas(small_partners)
    text = gzip.decompress(base64.b64decode(re.search('gzip">([^<]*)', html)[1])).decode()
    assert "person-" not in html + text
    assert set(json.loads(text)["ids"]) == set(TITLES) - {"rare", "none"}
    assert "Secret" not in html + text


def test_back_link_appears_only_on_request(small_partners):
    assert 'href="index.html"' in render_atlas(small_partners, back_link="index.html")
    assert "Back to the report" not in render_atlas(small_partners)
