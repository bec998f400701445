import polars as pl
import pytest

import symptrace


@pytest.mark.parametrize("column", ["title", "text"])
@pytest.mark.parametrize(
    "apostrophe", ["'", "’", "<U+2019>", "â€™", r"\u2019", "&#39;", "&amp;#39;", r"\xe2\x80\x99", r"\'"]
)
def test_escaped_apostrophe_gives_the_same_result_as_a_literal_one(apostrophe, column):
    statement = f"I{apostrophe}ve been diagnosed with depression"
    denial = f"I don{apostrophe}t think I was diagnosed with depression"
    posts = pl.DataFrame({"subject": "a", "title": "", "text": ""} | {column: [statement, denial]})
    assert symptrace.convert(posts, drop_diagnoses=True)[column].to_list() == [denial]


@pytest.mark.parametrize("line_break", ["\n", r"\n", r"\r\n", "<br>", "_x000D_"])
def test_statement_after_an_escaped_line_break_is_dropped(line_break):
    posts = pl.DataFrame({"subject": "a", "text": [f"Hello{line_break}I was diagnosed with depression", "Kept"]})
    assert symptrace.convert(posts, drop_diagnoses=True)["text"].to_list() == ["Kept"]


STATEMENTS = """
Me diagnosticaron depresión el año pasado.
me han diagnosticado trastorno de ansiedad
A mí sí me diagnosticaron depresión.
Se me diagnosticó TLP en 2019.
Fui diagnosticada con depresion mayor
Tengo depresión diagnosticada desde los quince.
Desde mi diagnóstico de bipolaridad duermo mejor.
No duermo y hoy me acaban de diagnosticar distimia.
Fui recentemente diagnosticado com depressão.
Recebi o diagnóstico de transtorno bipolar.
O psiquiatra me diagnosticou com ansiedade.
Foi-me diagnosticada uma depressão.
J’ai été diagnostiquée dépressive en mars.
On m'a diagnostiqué une dépression.
Diagnostiquée bipolaire depuis deux ans.
j'ai reçu un diagnostic de trouble de la personnalité
Bei mir wurde eine schwere Depression diagnostiziert.
Ich wurde 2020 mit einer Angststörung diagnostiziert.
Letztes Jahr habe ich die Diagnose Depression bekommen.
Seit meiner Diagnose (Depression) gehe ich zur Therapie.
Ich habe eine diagnostizierte Essstörung.
"""
NON_STATEMENTS = """
Nunca me han diagnosticado depresión.
No estoy diagnosticada de depresión.
No sé si me diagnosticaron depresión.
Ojalá me diagnosticaran la depresión.
A mi hermana le diagnosticaron depresión.
Mi madre fue diagnosticada con depresión.
Tengo un hijo diagnosticado de TDAH.
Tengo depresión no diagnosticada.
Me diagnosticaron diabetes.
Não fui diagnosticada com depressão.
Nunca tive diagnóstico de depressão.
Meu pai foi diagnosticado com depressão.
Je n'ai jamais été diagnostiqué dépressif.
Personne ne m'a diagnostiqué de dépression.
Ma sœur a été diagnostiquée bipolaire.
On lui a diagnostiqué une dépression.
Bei mir wurde nie eine Depression diagnostiziert.
Ich habe keine Diagnose, aber vielleicht Depressionen.
Bei meiner Schwester wurde eine Depression diagnostiziert.
Ich bin traurig weil meine Mutter mit Depression diagnostiziert wurde.
Ich habe die Diagnose meiner Tochter gelesen: Depression.
Ich habe einen Freund mit diagnostizierter Depression.
Sie hat mir erzählt dass bei ihr eine Depression diagnostiziert wurde.
"""


def test_only_the_writers_own_diagnosis_is_dropped_in_each_language():
    statements, non_statements = STATEMENTS.strip().split("\n"), NON_STATEMENTS.strip().split("\n")
    posts = pl.DataFrame({"subject": "a", "text": [*statements, *non_statements]})
    assert symptrace.convert(posts, drop_diagnoses=True)["text"].to_list() == non_statements
