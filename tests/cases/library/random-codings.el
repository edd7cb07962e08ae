;;; random-codings.el --- seeded text through every coding system, and seeded bytes through detection  -*- lexical-binding: t -*-

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)

(defun pieces (count all) (mapconcat (lambda (_) (pick all)) (make-list count nil)))
(defun random-text () (pieces 7 '("a" "b " "\n" "\t" "é" "ß" "日本" "ｶﾅ" "한" "汉" "臺" "Ж" "Ω" "ไ" "€" "髙" "丂" "𠀋" "\\~")))
(defun random-bytes ()
  (pieces (1+ (below 5))
          '("a" "xy" " " "\n" "\r\n" "\e$B" "\e(B" "\e(J" "\e$)C" "\e,A" "\e[0m" "\eN" "\16" "\17" "\244\242" "\303\251" "\351" "\202\240"
            "\216\261" "\223" "\260\241" "\360\100" "\201\351" "\357\273\277" "\377\376" "\0")))
(defun show (label results)
  (let* ((print-escape-newlines t) (print-escape-nonascii t) (print-escape-multibyte t)
         (print-escape-control-characters t))
    (princ (format "%s %s\n" label (substring (md5 (prin1-to-string results)) 0 8)))))
(defun decoded (bytes coding) (list bytes (substring-no-properties (decode-coding-string bytes coding)) last-coding-system-used))

(dolist (coding (sort (coding-system-list t) #'string<))
  (unless (or (coding-system-get coding :post-read-conversion) (coding-system-get coding :pre-write-conversion))
    (show coding (mapcar (lambda (_) (let ((text (random-text))) (cons text (decoded (encode-coding-string text coding) coding))))
                         (make-list 4 nil)))
    (show coding (mapcar (lambda (_) (decoded (random-bytes) coding)) (make-list 6 nil)))))
(dolist (language '("English" "UTF-8" "Japanese" "Korean" "Chinese-BIG5" "Chinese-GBK" "Latin-1" "Russian"))
  (set-language-environment language)
  (show language (mapcar (lambda (_) (let ((bytes (random-bytes)))
                                       (list (detect-coding-string bytes) (detect-coding-string bytes t)
                                             (decoded bytes 'undecided) (decoded bytes 'prefer-utf-8))))
                         (make-list 80 nil))))

(dolist (sample '((euc-jp . "a\306\374b\216\261\306") (latin-1 . "a\r\n\351") (emacs-mule . "\201\351x") (cp932 . "\356\340")
                  (iso-2022-7bit . "\e$@F|\e$BF|\e0F|K\\\e1\e(B")))
  (let ((text (decode-coding-string (cdr sample) (car sample))))
    (print (mapcar (lambda (index) (cons (aref text index) (get-text-property index 'charset text)))
                   (number-sequence 0 (1- (length text)))))))
