#include "unit.h"

#include "base/buffer.h"
#include "base/mem.h"
#include "text/script.h"

static void check(const char *languages, bool expected, const char *text)
{
    CLEANUP(json) json_t *list = json_loads(languages, 0, NULL);

    if (script_text_in_languages(str_of(text), list) != expected)
        fail_msg("%s should %sread: %s", languages, expected ? "" : "not ", text);
}

static void english_may_hold_names_and_symbols(void **state)
{
    static const char *const texts[] = {
        "",
        "12345 😀 👍🏽 ❤️ $ €",
        "Hi, I'm 王伟",
        "Please contact 山田太郎 about the refund",
        "Please contact Александр Петров",
        "Forward this to محمد علي at the Dubai office",
        "José Müller and Nguyễn Thị Hà paid at the café",
        "α = 0.5, β = 2π, 10 μs",
        "oh well ¯\\_(ツ)_/¯",
        "{\"name\": \"김민수\", \"text\": \"my order is late\"}",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        check("[\"en\"]", true, texts[i]);
}

static void other_scripts_are_noticed(void **state)
{
    static const char *const texts[] = {
        "退款",
        "iPhone 无法开机",
        "我的 iPhone 15 Pro Max 在 App Store 更新之后 WiFi 连不上了",
        ("{\"customer_id\": 7, \"created at\": 1, \"ticket subject\": \"申请退款\", "
         "\"the body\": \"\"}"),
        "打不开 https://example.com/help/orders/late?id=7&from=mail",
        "注文がまだ届きません",
        "주문이 도착하지 않았습니다",
        "Где мой заказ?",
        "أين طلبي",
        "मेरा ऑर्डर कहाँ है",
        "คำสั่งซื้อของฉันอยู่ที่ไหน",
        "ᏌᏊ ᎢᏳᎾᎵᏍᏔᏅ",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        check("[\"en\"]", false, texts[i]);
        check("[\"multilingual\"]", true, texts[i]);
        check("[\"*\"]", true, texts[i]);
        check("[]", true, texts[i]);
    }
}

static void a_long_text_may_hold_names_but_no_sentence(void **state)
{
    CLEANUP(buffer) struct buffer text = {0};

    (void)state;
    for (int i = 0; i < 50; i++)
        buffer_add(&text,
                   STR("We wrote to 王伟 about the order, and have not heard back since then. "));
    check("[\"en\"]", true, text.data);
    buffer_add(&text, STR("如果今天还不退款，我就要向消费者协会投诉你们公司。"));
    check("[\"en\"]", false, text.data);
}

static void each_language_has_its_scripts(void **state)
{
    (void)state;
    check("[\"en\", \"zh-Hans\"]", true, "我的订单还没有到 order");
    check("[\"en\", \"zh\"]", false, "ありがとうございます");
    check("[\"ja\"]", true, "注文がまだ届きません");
    check("[\"RU\"]", true, "Где мой заказ?");
    check("[\"ru\"]", false, "Where is my order?");
    check("[\"sr\"]", true, "Gde je moja porudžbina? Где је моја поруџбина?");
}

static void hints_match_by_language(void **state)
{
    CLEANUP(json) json_t *list = json_pack("[ss]", "en", "pt-BR");

    (void)state;
    assert_true(script_language_is_listed(STR("en-GB"), list));
    assert_true(script_language_is_listed(STR("PT_pt"), list));
    assert_true(script_language_is_listed(STR(""), list));
    assert_true(script_language_is_listed(STR("zh"), NULL));
    assert_false(script_language_is_listed(STR("de"), list));
    assert_false(script_language_is_listed(STR("enm"), list));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(english_may_hold_names_and_symbols),
        cmocka_unit_test(other_scripts_are_noticed),
        cmocka_unit_test(a_long_text_may_hold_names_but_no_sentence),
        cmocka_unit_test(each_language_has_its_scripts),
        cmocka_unit_test(hints_match_by_language),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
