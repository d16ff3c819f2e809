payload=$(cat)
test "$payload" != '{}' || exit 65
echo "{\"size\": \"$1\", \"quality\": $QUALITY, \"queue\": \"$STINT_QUEUE\", \"attempt\": $STINT_ATTEMPT, \"of\": $payload}"
